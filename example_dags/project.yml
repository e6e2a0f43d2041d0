# Applies to this folder and to those below it.
timezone: Asia/Shanghai
defaults:
  connection: warehouse
  checkIntervalInSeconds: 15
  trigger:
    startDate: 2026-01-01
  retryPolicy: {maxRetries: 1, minRetryIntervalMillis: 10000}
