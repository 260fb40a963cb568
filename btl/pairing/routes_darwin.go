package pairing

// gatewayInterfaces is empty: not known.
func gatewayInterfaces() map[string]bool { return nil }
