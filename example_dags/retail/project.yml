projectId: 2002
defaults:
  owner: retail
