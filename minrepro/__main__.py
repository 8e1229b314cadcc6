"""`python -m minrepro`."""

from minrepro.cli.main import main

if __name__ == "__main__":
    main()
