"""Works out what to change in the estate, and what each change saves.

`adviser` runs the stages in this order:
1. `pools` splits the estate into pools, each with a model of its bill (`pool_bill`).
2. `eligibility` picks the deployments that have enough evidence, and turns their demand into `workloads`.
3. `planner` decides each pool's `steps`. It applies them to a `pool_plan`, which picks sizes with `size_choice`.
4. `items` turns the steps into items of advice, and `dependencies` finds which of them must be followed together.
"""
