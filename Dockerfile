FROM apache/airflow:3.3.2
COPY --chown=airflow:root . /tmp/provider
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/tmp/provider[trino]" && mkdir /opt/airflow/warehouse
