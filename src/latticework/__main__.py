"""`python -m latticework`, which is how `torchrun` and `accelerate launch` run the command."""

from latticework_cli.main import main

if __name__ == "__main__":
    main()
