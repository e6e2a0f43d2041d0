"""The command line. `tree` lists the commands, and names the function that runs each.

Such a function takes the parsed arguments and an `Output`. If it returns False, the command exits with 1.
"""
