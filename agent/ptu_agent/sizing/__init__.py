"""Works out what each size and term would cost for a demand. `size`, `plan` and the advice share this pure code."""
