"""Works out the state of each cycle from Airflow's runs: which cycles are wrong, and why."""
