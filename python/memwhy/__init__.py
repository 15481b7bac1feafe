"""Tells why a job's memory grows. The work is done by the native `memwhy` command."""
