projectId: 1001
defaults:
  owner: ingest
