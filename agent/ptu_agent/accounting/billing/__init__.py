"""Works out what was deployed and reserved at each moment, and what that cost.

Traffic is used only to infer sizes and dates that the agent did not observe.
"""
