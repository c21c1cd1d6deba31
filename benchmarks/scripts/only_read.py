"""Read a file with pyarrow and do nothing with it: `only_read.py PATH BUFFER_SIZE`."""

import sys

import pyarrow.csv
import pyarrow.parquet

path, buffer_size = sys.argv[1:]
if path.endswith("csv"):
    options = pyarrow.csv.ReadOptions(block_size=1 << 22, use_threads=False)
    batches = pyarrow.csv.open_csv(path, options)
else:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=int(buffer_size))
    batches = file.iter_batches(8192)
for _ in batches:
    pass
