"""A Spark job that streams JSON Lines, or a Parquet column, through unplant.

Tasks write nothing themselves. Their results go through Spark's commit protocol, so a retry duplicates nothing.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import BinaryType, DataType, StringType

# Ends a cell, and holds its row's number in spaces and tabs. No JSON value can hold a NUL, so a broken cell
# stops there; unplant copies NULs and white space between records.
CELL_END = re.compile(rb"\0([ \t]+)\0\n")
TO_SPACES, FROM_SPACES = bytes.maketrans(b"01", b" \t"), bytes.maketrans(b" \t", b"01")
# Goes before the cells. unplant would take a first cell that opens an array for a file that is one array.
OPENER = Row(value=b'{"messages":[]}', file=None, row=0)
RESULT_SCHEMA = "kind string, value binary, file string, row long"
# What Spark and Hadoop keep beside a table's data.
BOOKKEEPING = re.compile(r"_SUCCESS|_(common_|spark_)?metadata|_delta_log|_(started|committed)_\w+|\..*\.crc")
UNSEEN = "Spark does not read this file: a name in its path begins with _ or ., or it lies outside the partitions"
# The defaults stop at milliseconds, and cannot spell the offsets that zones once had.
EXACT_TIMES = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


class Result(NamedTuple):
    kind: str
    value: bytes | None
    file: str | None = None
    row: int | None = None


@dataclass(frozen=True)
class Unplant:
    binary: str
    options: list[str]

    def stream(self, chunks: Iterable[bytes], source: str, openers: int = 0) -> Iterator[Result]:
        """The lines that one process writes for `chunks`, then its reports on all but the first `openers` records."""
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
            report, errors = Path(folder, "report"), Path(folder, "errors")
            fixed = ["--report", str(report), "--fail-on", "never", "--jobs", "1", "--allow-empty", "--quiet"]
            command = [self.binary, "sanitize", "-", *fixed, *self.options]
            with errors.open("wb") as stderr:
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
            assert process.stdin and process.stdout
            feeding = pool.submit(feed, process.stdin, chunks)
            try:
                yield from (Result("data", line) for line in process.stdout)
                code = process.wait()
            finally:
                process.kill()
                process.stdout.close()
            feeding.result()
            unreadable = 0
            if code in (0, 1) and report.exists():
                for number, result in enumerate(read_report(report, source, openers)):
                    unreadable += result.kind == "unreadable"
                    if number >= openers:
                        yield result
            # Only unreadable records excuse an exit code: another attempt could not read them either.
            if code != 0 and not unreadable:
                cause = errors.read_bytes()[-1000:].decode(errors="replace")
                raise RuntimeError(f"unplant exited with {code} on {source}: {cause}")

    def lines(self, partition: Iterable[Row]) -> Iterator[Result]:
        for source, rows in groupby(partition, source_of):
            for result in self.stream((row.value + b"\n" for row in rows), source):
                yield result._replace(value=result.value and result.value.removesuffix(b"\n"))

    def cells(self, partition: Iterable[Row]) -> Iterator[Result]:
        """The cells that change, and the reports."""
        for source, rows in groupby(partition, source_of):
            waiting: deque[Row] = deque()
            lines: list[bytes] = []
            for result in self.stream(delimit(chain([OPENER], rows), waiting), source, openers=1):
                if result.kind != "data" or result.value is None:
                    yield result
                elif end := CELL_END.fullmatch(result.value):
                    row, cell = waiting.popleft(), b"".join(lines).removesuffix(b"\n")
                    if row.row != int(end[1].translate(FROM_SPACES), 2):
                        raise RuntimeError(f"row {row.row} of {source} did not come back as one cell")
                    if cell != row.value:
                        yield Result("data", cell if cell.strip() else None, row.file, row.row)
                    lines.clear()
                else:
                    lines.append(result.value)
            if waiting:
                raise RuntimeError(f"row {waiting[0].row} of {source} did not come back")


def feed(pipe: IO[bytes], chunks: Iterable[bytes]) -> None:
    # If the process ends early, its exit code says why.
    with suppress(BrokenPipeError), pipe:
        pipe.writelines(chunks)


def delimit(rows: Iterable[Row], waiting: deque[Row]) -> Iterator[bytes]:
    for row in rows:
        waiting.append(row)
        number = f"{row.row:b}".encode().translate(TO_SPACES)
        # Another control character keeps a cell with a NUL unreadable, and unable to pass for two.
        yield b"%b\n\0%b\0\n" % (row.value.replace(b"\0", b"\1"), number)


def source_of(row: Row) -> str:
    return f"{row.file}#byte={row.start}" if row.start else str(row.file)


def read_report(report: Path, source: str, openers: int) -> Iterator[Result]:
    with report.open("rb") as lines:
        for line in lines:
            record = json.loads(line) | {"source": source}
            if record["conversation"] is not None:
                record["conversation"] -= openers
            kind = "unreadable" if "error" in record else "report"
            yield Result(kind, encode(record))


def encode(record: object) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()


def list_files(spark: SparkSession, source: str) -> list[str]:
    """The URI of every file with content under `source`. Spark's own listing hides some."""
    context: Any = spark.sparkContext
    pattern = context._jvm.org.apache.hadoop.fs.Path(source)
    system = pattern.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    files, waiting = [], list(system.globStatus(pattern) or [])
    while waiting:
        status = waiting.pop()
        path = status.getPath()
        if BOOKKEEPING.fullmatch(path.getName()):
            continue
        if status.isDirectory():
            waiting.extend(system.listStatus(path))
        elif status.getLen():
            files.append(path.toUri().toString())
    return sorted(files)


def path_of(uri: str) -> str:
    return unquote(urlsplit(uri).path)


def unseen(files: list[str], table: DataFrame) -> list[Result]:
    """A failure for each of `files` that is no part of `table`."""
    read = set(map(path_of, table.inputFiles()))
    lines = ({"schema": 1, "source": file, "conversation": None, "line": None, "error": UNSEEN} for file in files)
    return [Result("unreadable", encode(line)) for line in lines if path_of(str(line["source"])) not in read]


def read_parquet(spark: SparkSession, source: str, files: list[str]) -> DataFrame:
    """With the columns of every file. Spark either searches nested folders or takes them for partitions."""
    table = spark.read.parquet(source, mergeSchema=True, recursiveFileLookup=True)
    if any("=" in path_of(file).rpartition("/")[0] for file in files):
        partitioned = spark.read.parquet(source, mergeSchema=True)
        if partitioned.columns != table.columns:
            return partitioned
    return table


def from_json(text: Column, kind: DataType) -> Column:
    return sql.from_json(text, kind.json(), EXACT_TIMES | {"mode": "FAILFAST"})


def located(table: DataFrame, value: Column, *more: Column) -> DataFrame:
    # As bytes, since Python would replace invalid UTF-8 and so hide that a record is unreadable.
    place = sql.col("_metadata.file_path").alias("file"), sql.col("_metadata.file_block_start").alias("start")
    return table.select(value.cast("binary").alias("value"), *place, *more)


def write_text(results: DataFrame, folder: str) -> None:
    results.select(sql.col("value").cast("string")).write.text(folder)


def sanitize_lines(spark: SparkSession, unplant: Unplant, table: DataFrame, target: str) -> DataFrame:
    lines = located(table, sql.col("value"))
    results = spark.createDataFrame(lines.rdd.mapPartitions(unplant.lines), RESULT_SCHEMA, verifySchema=False)
    write_text(results.persist(StorageLevel.DISK_ONLY).where("kind = 'data'"), target)
    return results


def sanitize_column(spark: SparkSession, unplant: Unplant, table: DataFrame, column: str, target: str) -> DataFrame:
    """Changed cells are joined back, so no other value passes through Python."""
    kind, old = table.schema[column].dataType, table["`{}`".format(column.replace("`", "``"))]
    is_json = isinstance(kind, StringType | BinaryType)
    file, row = sql.col("_metadata.file_path"), sql.col("_metadata.row_index")
    cell = old if is_json else sql.to_json(old, EXACT_TIMES)
    cells = located(table.where(old.isNotNull()), cell, row.alias("row"))
    results = spark.createDataFrame(cells.rdd.mapPartitions(unplant.cells), RESULT_SCHEMA, verifySchema=False)
    # Once it knows how few they are, Spark can broadcast the changes instead of shuffling the table.
    results.persist(StorageLevel.DISK_ONLY).count()
    changes = results.where("kind = 'data'").select(sql.struct("value", "file", "row").alias("_unplant"))
    new = sql.col("_unplant.value").cast(kind if is_json else "string")
    if not is_json:
        # Compared as text, since Spark cannot compare maps.
        is_exact = from_json(cell, kind).cast("string") == old.cast("string")
        loss = sql.raise_error(f"column {column} holds a value that JSON cannot carry exactly")
        new = sql.when(is_exact, from_json(new, kind)).otherwise(loss)
    keyed = table.withColumns({"_unplant_file": file, "_unplant_row": row})
    joined = keyed.join(changes, sql.expr("_unplant_file = _unplant.file and _unplant_row = _unplant.row"), "left")
    sanitized = joined.withColumn(column, sql.when(sql.isnull("_unplant"), old).otherwise(new))
    sanitized.drop("_unplant", "_unplant_file", "_unplant_row").write.parquet(target)
    return results


def run(spark: SparkSession, unplant: Unplant, source: str, target: str, column: str | None = None) -> dict[str, int]:
    """Writes `target`/sanitized and `target`/reports. Returns how many records have each risk, or are unreadable."""
    files = list_files(spark, source)
    if column is None:
        table = spark.read.text(source, lineSep="\n", recursiveFileLookup=True)
        results = sanitize_lines(spark, unplant, table, f"{target}/sanitized")
    else:
        table = read_parquet(spark, source, files)
        results = sanitize_column(spark, unplant, table, column, f"{target}/sanitized")
    reports = results.where("kind != 'data'")
    if failures := unseen(files, table):
        reports = reports.union(spark.createDataFrame(failures, RESULT_SCHEMA))
    write_text(reports, f"{target}/reports")
    # An accumulator would count a retried task twice.
    risk = sql.coalesce(sql.get_json_object(sql.col("value").cast("string"), "$.risk_level"), "kind")
    counts = {row[0]: row[1] for row in reports.groupBy(risk).count().collect()}
    results.unpersist()
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description="Sanitizes JSON Lines, or a Parquet column, with unplant.")
    parser.add_argument("source", help="a file, folder or glob that Spark can read")
    parser.add_argument("target", help="the folder in which to create sanitized/ and reports/")
    parser.add_argument("options", nargs="*", help="after --, policy options for `unplant sanitize`")
    parser.add_argument("--column", help="read Parquet, and sanitize this column")
    parser.add_argument("--binary", default="unplant", help="where unplant is on the executors")
    arguments = parser.parse_intermixed_args()
    with SparkSession.builder.appName("unplant").getOrCreate() as spark:
        unplant = Unplant(arguments.binary, arguments.options)
        counts = run(spark, unplant, arguments.source, arguments.target, arguments.column)
    print(json.dumps(counts, sort_keys=True))
    if unreadable := counts.get("unreadable"):
        print(
            f"error: unreadable records or files left out: {unreadable}; see {arguments.target}/reports",
            file=sys.stderr,
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
