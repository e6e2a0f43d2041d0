"""When each cycle will end, whether that is before its deadline, and what is at fault if it is not."""
