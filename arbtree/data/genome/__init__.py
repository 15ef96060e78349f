"""The files of genomics: FASTA, gene annotations and regions."""
