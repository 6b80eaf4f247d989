"""From a pymoo problem to numbers: counting, failed rows and gradients."""
