"""The one place where cells become values, or a reason to reject their row."""
