"""`python -m parcelca` is the same as `parcelca`."""

from parcelca.cli import main

if __name__ == "__main__":
    main()
