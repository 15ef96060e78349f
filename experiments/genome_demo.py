"""From human chromosome 19 and its genes to a splice-site model, and back to sites on the chromosome."""

from pathlib import Path

from experiments.commands import show
from experiments.datasets import chr19

FOLDER = Path("build/genome")


def main() -> None:
    files, genome = chr19.files(), chr19.file("fa.gz")
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"Working in {FOLDER}.")
    for command in (
        f"arbtree sites {files} --width 200 --region {chr19.TRAINING} --negatives 0.05 --shards 4 -o train",
        f"arbtree sites {files} --width 200 --region {chr19.TESTING} -o test",
        "mpirun -n 4 arbtree train train --learner 'composition | boost'",
        "arbtree evaluate model.arb test --plot curves.png",
        "arbtree show model.arb --plot model.png",
        f"arbtree scan model.arb {genome} --region {chr19.TESTING} -o sites.bed",
        "head -n 3 sites.bed",
    ):
        show(command, FOLDER)


if __name__ == "__main__":
    main()
