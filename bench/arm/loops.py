"""The share of a core's peak that each AArch64 matmul's inner loop reaches in llvm-mca's model.

loops.py LLVM_MCA ASSEMBLY... The peak is that of the loop's arithmetic alone."""

import re
import subprocess
import sys
from pathlib import Path

ARITHMETIC = re.compile(r"\s+(fmla|sdot|smmla|bfmmla|smull2?|smlal2?|sadalp)\s")
ITERATIONS = 200
# LLVM's cortex-a76 is the A57's model; the Neoverse N1 is an A76, and the N2 an A710.
CORES = {"A55": "cortex-a55", "A76": "neoverse-n1", "A710": "neoverse-n2"}
OLDER_CORES = {"A55", "A76"}  # without the matrix instructions


def inner_loops(function: str) -> list[list[str]]:
    """The runs of instructions that end in a branch to their own start."""
    function = re.sub(r"^(//|#).*\n", "", function, flags=re.M)  # the marks around assembly
    loops = re.findall(
        r"^(\.L\d+):\n((?:\t.*\n)*?)\t(?:b\.?\w+\s+|cbnz\s+\w+, )\1\n", function, re.M
    )
    return [[line for line in body.splitlines() if line[1] != "."] for _, body in loops]


def arithmetic(loop: list[str]) -> list[str]:
    return [line for line in loop if ARITHMETIC.match(line)]


def cycles(mca: str, core: str, lines: list[str]) -> int:
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, check=True
    )
    return int(report.stdout.split("Total Cycles:")[1].split()[0])


def main(mca: str, paths: list[Path]) -> None:
    print("| Instruction set | Product | Arithmetic, of all | " + " | ".join(CORES) + " |")
    print("|---" * (3 + len(CORES)) + "|")
    for path in paths:
        for name, body in re.findall(
            r"^(multiply\w*):\n(.*?)\.size", path.read_text(), re.M | re.S
        ):
            loop = max(inner_loops(body), key=lambda each: (len(arithmetic(each)), len(each)))
            is_newer = any("mmla" in line for line in loop)
            shares = [
                ""
                if is_newer and title in OLDER_CORES
                else f"{cycles(mca, core, arithmetic(loop)) / cycles(mca, core, loop):.0%}"
                for title, core in CORES.items()
            ]
            cells = [path.stem.removeprefix("isa_"), name.partition("_")[2]]
            print(
                "| "
                + " | ".join([*cells, f"{len(arithmetic(loop))} of {len(loop)}", *shares])
                + " |"
            )


if __name__ == "__main__":
    main(sys.argv[1], [Path(each) for each in sys.argv[2:]])
