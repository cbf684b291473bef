#!/usr/bin/env bash
# The Spark job on two local cores, against the result of one machine.
set -euo pipefail

if ! command -v java >/dev/null; then
    apt-get update -qq
    apt-get install -qq -y openjdk-17-jre-headless
fi
pip install --quiet -r integrations/spark/requirements.txt
SPARK_LOCAL_IP=127.0.0.1 pytest --quiet integrations/spark
