"""From human chromosome 19 and its genes to a splice-site model, and back to sites on the chromosome."""

from pathlib import Path

from experiments.commands import show
from experiments.datasets import chr19

FOLDER = Path("build/genome")


def main() -> None:
    scan = f"arbtree scan model.arb {chr19.file('fa.gz')} --region {chr19.TESTING}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"Working in {FOLDER}.")
    for command in (
        f"mpirun -n 2 arbtree train-sites {chr19.files()} --region {chr19.TRAINING}",
        f"{scan} -o sites.bed",
        "head -n 3 sites.bed",
        f"{scan} -o scores.spsc.gz",
        "arbtree show model.arb --plot model.png",
    ):
        show(command, FOLDER)


if __name__ == "__main__":
    main()
