from airflow_jm_provider.cli.main import main

main()
