PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-unit test-servers test-live test-packaging lint bench constraints

demo: .venv-demo/ready
	.venv-demo/bin/airflow-jm demo --home .demo $(ARGS)

test: $(VENV)/ready
	$(BIN)/pytest tests/unit tests/in_airflow tests/warehouse -m 'not server' $(ARGS)

test-unit: $(VENV)/ready
	$(BIN)/pytest tests/unit $(ARGS)

test-servers: $(VENV)/ready
	$(BIN)/pytest tests/warehouse -m server $(ARGS)

test-live: $(VENV)/ready
	$(BIN)/pytest tests/live tests/deployment $(ARGS)

test-packaging: $(VENV)/ready
	$(BIN)/pytest tests/packaging $(ARGS)

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/ready .venv-peer/ready .venv-sqlmesh/ready
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(VENV)/ready
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv-demo/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet -c constraints.txt -e .
	.venv-demo/bin/python -m compileall -q airflow_jm_provider
	touch $@

$(VENV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[test]'
	$(BIN)/python -m compileall -q airflow_jm_provider
	touch $@

# Kept apart, since an installed dag-factory is loaded into every Airflow process.
.venv-peer/ready: $(VENV)/ready
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv-peer dag-factory==1.1.0
	touch $@

.venv-sqlmesh/ready:
	$(PYTHON) -m venv .venv-sqlmesh
	.venv-sqlmesh/bin/pip install --quiet 'sqlmesh[postgres]==0.236.4'
	touch $@

# The secrets of docker-compose.yaml.
.env:
	umask 077; $(PYTHON) -c "import base64, os; \
	[print(f'JM_{name}={os.urandom(32).hex()}') for name in 'ADMIN_PASSWORD SERVICE_PASSWORD POSTGRES_PASSWORD REDIS_PASSWORD API_SECRET JWT_SECRET'.split()]; \
	print('JM_FERNET_KEY=' + base64.urlsafe_b64encode(os.urandom(32)).decode())" > $@
