"""What each size and term would cost for a demand. Pure, and shared by `size`, `plan` and the advice."""
