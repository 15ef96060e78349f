"""A made-up genome whose introns are known."""

import random
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


@dataclass(frozen=True)
class Genome:
    sequences: dict[str, str]
    genes: list[tuple[str, str, list[tuple[int, int]]]]  # sequence, strand, and exons from 1, inclusive

    @classmethod
    def made_up(cls, names=("s2", "s1"), genes_each=150):
        """Each gene has three exons of 20 bases, and two introns of 30 with telling ends."""
        rng = random.Random(0)

        def bases(count):
            return "".join(rng.choices("ACGT", k=count))

        sequences, genes = dict.fromkeys(names, ""), []
        for name in names * genes_each:
            gene = bases(20) + "".join(f"GTAAGT{bases(16)}TTTTTCAG{bases(20)}" for _ in range(2))
            strand, start = rng.choice("+-"), len(sequences[name])
            sequences[name] += (gene if strand == "+" else reverse_complement(gene)) + bases(9) + "N"
            genes.append((name, strand, [(start + first, start + first + 19) for first in (1, 51, 101)]))
        return cls(sequences, genes)

    @classmethod
    def coding(cls, names, genes_each, seed):
        """Genes of four coding exons, with lone motifs between them. A fifth of the donors read GC."""
        rng = random.Random(seed)
        codons = ["GCC", "GAG", "CTG", "AAG", "GAC", "ATC", "TTC", "CAG", "ACC", "GTG", "TAC", "CGT"]

        def bases(count):
            return "".join(rng.choices("ACGT", k=count))

        sequences, genes = {name: bases(150) for name in names}, []
        for name in names * genes_each:
            coding, gene, exons = "".join(rng.choices(codons, k=200)), "", []
            for length in rng.choices(range(60, 140), k=4):
                if exons:
                    gene += f"G{rng.choice('TTTTC')}AAGT{bases(rng.randrange(40, 90))}TTTTCAG"
                exons.append((len(gene), len(gene) + length))
                gene, coding = gene + coding[:length], coding[length:]
            strand, start = rng.choice("+-"), len(sequences[name])
            if strand == "-":
                gene, exons = (
                    reverse_complement(gene),
                    [(len(gene) - b, len(gene) - a) for a, b in exons[::-1]],
                )
            genes.append((name, strand, [(start + a + 1, start + b) for a, b in exons]))
            sequences[name] += f"{gene}{bases(90)}GGTAAGT{bases(60)}TTTTCAG{bases(20)}GTAAGT{bases(90)}"
        return cls(sequences, genes)

    def introns(self):
        """Each one's sequence, start from 0, exclusive stop and strand."""
        return [
            (name, last, first - 1, strand)
            for name, strand, exons in self.genes
            for (_, last), (first, _) in pairwise(exons)
        ]

    def sites(self):
        """Each true site's class, by its sequence, leftmost base from 0, and strand."""
        found = {}
        for name, strand, exons in self.genes:
            left, right = ("donor", "acceptor") if strand == "+" else ("acceptor", "donor")
            found |= {(name, last, strand): left for _, last in exons[:-1]}
            found |= {(name, first - 3, strand): right for first, _ in exons[1:]}
        return found

    def vcf(self, changes):
        """Of a sequence, a place from 0 and ALT for each; REF is one base, unless its length follows."""
        lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
        for name, place, alt, *length in changes:
            ref = self.sequences[name][place : place + max([1, *length])]
            lines.append(f"{name}\t{place + 1}\t.\t{ref}\t{alt}\t.\t.\t.")
        return "\n".join(lines) + "\n"

    def write(self, header="{} a description"):
        Path("genome.fa").write_text(
            "".join(f">{header.format(name)}\n{bases}\n" for name, bases in self.sequences.items())
        )
        Path("genes.gff3").write_text(
            "".join(
                f"{name}\t.\texon\t{first}\t{last}\t.\t{strand}\t.\tParent=t{number}\n"
                for number, (name, strand, exons) in enumerate(self.genes)
                for first, last in exons
            )
        )
        return "genome.fa", "genes.gff3"
