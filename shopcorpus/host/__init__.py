"""What one host keeps for itself beside the shared stores."""
