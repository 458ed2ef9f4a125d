"""What a study's encoders start from: a checkpoint's shape, its weights or random ones, and a tokenizer."""

from radpair.core.errors import RadpairError
from radpair.core.seeds import torch_stream
from radpair.core.settings import Count, Rate
from radpair.models.checkpoint import Checkpoint
from radpair.models.encoder import JointEncoder
from radpair.models.heads import WordHead
from radpair.models.sizes import Sizes
from radpair.models.tokenizer import TextSettings, Tokenizer
from radpair.models.weight_import import import_encoder, import_word_head


class ModelSettings(TextSettings):
    encoder: str = JointEncoder.name
    random_weights: bool = False  # take only the start's shape, in every scenario
    region_width: Count  # a VisualBERT checkpoint brings its own
    standardise_regions: bool
    dropout: Rate


class Start:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.checkpoint = Checkpoint(settings.start)
        self.tokenizer = Tokenizer(settings.tokenizer or settings.start)
        shape = self.checkpoint.shape
        if self.tokenizer.size > shape.vocab_size:
            raise RadpairError(
                f'The tokenizer has {self.tokenizer.size:,} tokens, but "{settings.start}" knows only '
                f"{shape.vocab_size:,}.\nName the model's own with --set model.tokenizer=NAME."
            )
        if settings.max_tokens > shape.max_position_embeddings:
            raise RadpairError(
                f'"{settings.start}" reads at most {shape.max_position_embeddings} tokens.\n'
                f"Use --set model.max_tokens={shape.max_position_embeddings}."
            )
        self._check_weights()
        self.identity = settings.model_dump() | {
            "start": self.checkpoint.identity,
            "tokenizer": self.tokenizer.identity,
        }

    def sizes(self, region: int, region_classes: int) -> Sizes:
        """`region` is the number of features per region."""
        shape = self.checkpoint.shape
        return Sizes(
            vocabulary=shape.vocab_size,
            mask_token=self.tokenizer.mask_token,
            positions=shape.max_position_embeddings,
            token_types=shape.type_vocab_size,
            hidden=shape.hidden_size,
            intermediate=shape.intermediate_size,
            layers=shape.num_hidden_layers,
            heads=shape.num_attention_heads,
            norm_eps=shape.layer_norm_eps,
            region=region,
            region_width=shape.visual_embedding_dim or self.settings.region_width,
            region_classes=region_classes,
        )

    @property
    def weights(self) -> Checkpoint | None:
        return None if self.settings.random_weights else self.checkpoint

    def encoder(self, kind: type[JointEncoder], sizes: Sizes, seed: int, pretrained: bool) -> JointEncoder:
        """Weights that are not imported come from `seed`."""
        with torch_stream(seed, "weights", "encoder"):
            encoder = kind(sizes, self.settings.dropout)
            if pretrained and self.weights:
                import_encoder(encoder, self.weights)
                encoder.start_from(self.weights)
        return encoder

    def _check_weights(self) -> None:
        """Load them once now, so that a bad one fails before any long work."""
        sizes = self.encoder(JointEncoder, self.sizes(1, 0), seed=0, pretrained=True).sizes
        if self.weights:
            with torch_stream(0):
                import_word_head(WordHead(sizes), self.weights)
