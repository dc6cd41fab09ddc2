"""The HTTP pipeline under the Azure SDK clients: the read-only rule, access tokens, retries and limits."""
