"""What the workloads' explanations share: saliency, statistics over samples, and their pictures."""
