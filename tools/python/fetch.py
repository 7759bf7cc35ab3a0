"""Prints the path of a model or data file, after fetching or writing it if need be."""

import argparse

from models.files import FILES, fetch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=FILES)
    print(fetch(parser.parse_args().name))
