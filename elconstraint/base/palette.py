"""The colours and markers of every picture."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MARKERS = "osD^v<>P"  # so that a page printed in grey can still be read
GREY, RED, BLUE, BAND = "#6b7480", "#b3261e", "#1f5fa8", "#e3eef9"
