"""Azure's error codes that callers handle specially."""

# The subscription has not registered the resource provider that the request needs.
UNREGISTERED_CODES = ("MissingSubscriptionRegistration", "SubscriptionNotRegistered")
