"""`python -m whyframe` is the `whyframe` command."""

from whyframe.cli import main

if __name__ == "__main__":
    main()
