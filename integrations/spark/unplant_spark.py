"""A Spark job that sanitizes JSON Lines, or a Parquet column. The cluster needs unplant's wheel.

Tasks write nothing themselves. Their results go through Spark's commit protocol, so a retry duplicates nothing.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import BinaryType, DataType, StringType

import unplant

# White space, byte order marks, and the NULs that a crashed writer leaves.
BLANK = re.compile(rb"(?:[ \t\r\n\0]|\xef\xbb\xbf)*")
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
class Scanner:
    """What each task runs. Spark pickles it, with the content of the policy's files."""

    sanitizer: unplant.Sanitizer
    envelope: bool = False

    def lines(self, partition: Iterable[Row]) -> Iterator[Result]:
        """The lines that are left, and the reports."""
        for _, output, reports in self.scan(partition):
            if output is not None:
                yield Result("data", output)
            yield from reports

    def cells(self, partition: Iterable[Row]) -> Iterator[Result]:
        """The cells that change, and the reports."""
        for row, output, reports in self.scan(partition):
            if output != row.value:
                yield Result("data", output, row.file, row.row)
            yield from reports

    def scan(self, partition: Iterable[Row]) -> Iterator[tuple[Row, bytes | None, list[Result]]]:
        """Each row, what is left of it, and its reports, whose positions count from the start of the split."""
        for source, rows in groupby(partition, source_of):
            conversations = lines = 0
            for row in rows:
                output, found = self.sanitize(bytes(row.value))
                records = [json.loads(one.json) | {"source": source} for one in found]
                for record in records:
                    record["conversation"] = conversations + (record["conversation"] or 0)
                    if "error" in record:
                        record["line"] = lines + (record["line"] or 1)
                records.sort(key=lambda record: record["conversation"])
                yield (
                    row,
                    output,
                    [Result("unreadable" if "error" in one else "report", encode(one)) for one in records],
                )
                conversations, lines = conversations + len(records), lines + 1 + row.value.count(b"\n")

    def sanitize(self, value: bytes) -> tuple[bytes | None, Sequence[unplant.Report | unplant.Failure]]:
        if BLANK.fullmatch(value):
            return None if self.envelope else value, []
        outcome: unplant.Outcome[Any] | None
        failures: Sequence[unplant.Failure] = ()
        try:
            outcome = self.sanitizer.envelopes(value) if self.envelope else self.sanitizer.sanitize(value)
        except unplant.ScanError as error:
            outcome, failures = error.rest, error.failures
        if outcome is None:
            return None, failures
        output: Any = outcome.output
        return output.removesuffix("\n").encode() if self.envelope else output, [*outcome.reports, *failures]


def source_of(row: Row) -> str:
    return f"{row.file}#byte={row.start}" if row.start else str(row.file)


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


def sanitize_lines(spark: SparkSession, scanner: Scanner, table: DataFrame, target: str) -> DataFrame:
    lines = located(table, sql.col("value"))
    results = spark.createDataFrame(lines.rdd.mapPartitions(scanner.lines), RESULT_SCHEMA, verifySchema=False)
    write_text(results.persist(StorageLevel.DISK_ONLY).where("kind = 'data'"), target)
    return results


def sanitize_column(spark: SparkSession, scanner: Scanner, table: DataFrame, column: str, target: str) -> DataFrame:
    """Changed cells are joined back, so no other value passes through Python."""
    kind, old = table.schema[column].dataType, table["`{}`".format(column.replace("`", "``"))]
    is_json = isinstance(kind, StringType | BinaryType)
    file, row = sql.col("_metadata.file_path"), sql.col("_metadata.row_index")
    cell = old if is_json else sql.to_json(old, EXACT_TIMES)
    cells = located(table.where(old.isNotNull()), cell, row.alias("row"))
    results = spark.createDataFrame(cells.rdd.mapPartitions(scanner.cells), RESULT_SCHEMA, verifySchema=False)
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


def run(spark: SparkSession, scanner: Scanner, source: str, target: str, column: str | None = None) -> dict[str, int]:
    """Writes `target`/sanitized and `target`/reports. Returns how many records have each risk, or are unreadable."""
    files = list_files(spark, source)
    if column is None:
        table = spark.read.text(source, lineSep="\n", recursiveFileLookup=True)
        results = sanitize_lines(spark, scanner, table, f"{target}/sanitized")
    else:
        table = read_parquet(spark, source, files)
        results = sanitize_column(spark, scanner, table, column, f"{target}/sanitized")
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
    arguments = parser.parse_intermixed_args()
    envelope = "--envelope" in arguments.options
    if envelope and arguments.column:
        parser.error("--envelope does not work on a column")
    try:
        sanitizer = unplant.Sanitizer.from_arguments([word for word in arguments.options if word != "--envelope"])
    except unplant.PolicyError as error:
        parser.error(str(error))
    scanner = Scanner(sanitizer, envelope)
    with SparkSession.builder.appName("unplant").getOrCreate() as spark:
        counts = run(spark, scanner, arguments.source, arguments.target, arguments.column)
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
