"""What the firmware and the host must agree on, described once."""
