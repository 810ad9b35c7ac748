"""The `wtsne` command: arguments, messages and cluster start-up. It computes nothing."""
