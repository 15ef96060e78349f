"""A made-up genome whose introns are known."""

import random
from dataclasses import dataclass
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

    def sites(self):
        """Each true site's class, by its sequence, leftmost base from 0, and strand."""
        found = {}
        for name, strand, exons in self.genes:
            left, right = ("donor", "acceptor") if strand == "+" else ("acceptor", "donor")
            found |= {(name, last, strand): left for _, last in exons[:-1]}
            found |= {(name, first - 3, strand): right for first, _ in exons[1:]}
        return found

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
