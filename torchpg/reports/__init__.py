"""Run folders to learning curves, sensitivity plots and a table."""

from torchpg.reports.report import compare, write_report

__all__ = ["compare", "write_report"]
