"""Run by commit b0cb2bc, in its checkout. Do not rename its imports when today's modules move."""

import sys  # noqa: I001  Ruff takes the modules that have since moved for third parties'.
from pathlib import Path

from hearbuild.pipeline.parts import Part
from tests.released import maker

if __name__ == "__main__":
    root = Path(sys.argv[1])
    maker.finish(root, **maker.make(root, lambda build, n: build.run_part(Part(n, 2))))
