"""What lies between the SDK clients and the network: limits, tokens, retries and the read-only rule."""
