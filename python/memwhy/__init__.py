"""Tells why a job's memory grows. The work is done by the native `memwhy` command."""

from memwhy._lines import profile
from memwhy._marks import phase, step
from memwhy._report import Finding, Frame, Ledger, NotRunningError, Report, is_running, report

__all__ = [
    "Finding",
    "Frame",
    "Ledger",
    "NotRunningError",
    "Report",
    "is_running",
    "phase",
    "profile",
    "report",
    "step",
]
