"""The demo's captioning: the default method with small models, and the metrics that need no model."""

SETTINGS = {
    "backbones": "efficientnet",
    "paper.backbone": "efficientnet",
    "paper.trained_layers": 0,
    "paper.epochs": 30,
    "generator.layers": 1,
    "generator.least_steps": 40,
    "search.beams": 4,
    "metrics": ["rouge1", "bleu", "meteor", "cider"],
}
