"""The command line. It stands apart from `latticework` so that `--help` need not import torch."""
