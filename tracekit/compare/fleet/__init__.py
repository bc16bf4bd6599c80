"""Many ranks or runs, side by side."""
