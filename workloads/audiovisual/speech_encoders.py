"""Whisper's and wav2vec 2.0's encoders as frozen trunks."""

from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from affectlab.errors import InputError
from affectlab.training import hub
from affectlab.training.network import Trunk

RATE, HOP, FFT, MELS = 16_000, 160, 400, 80
STEP = 320  # samples for each of an encoder's outputs
# Width, layers and heads. They are stated here because a bundle must be built again with no hub to ask.
WHISPERS = {
    "openai/whisper-tiny": (384, 4, 6),
    "openai/whisper-base": (512, 6, 8),
    "openai/whisper-small": (768, 12, 12),
}
WAV2VEC_LAYERS = 8  # of 12: the later ones have learned to spell, and to ignore how a thing is said
WEIGHTS = "model.safetensors"


class SpeechTrunk(Trunk):
    """(batch, samples) at 16 kHz, NaN after its end -> (batch, width): the mean over time of each upper layer."""

    mel_filters: Tensor

    def __init__(self, name: str, seconds: int, pretrained: bool, reads: str) -> None:
        import transformers  # it takes seconds, which only this trunk should cost

        super().__init__(reads, f"{name} (transformers {transformers.__version__})")
        self.is_whisper = name in WHISPERS
        self.model: Any = _whisper(name, seconds) if self.is_whisper else _wav2vec()
        layers = self.model.config.num_hidden_layers
        self.heard = layers - layers // 2
        self.width = self.heard * self.model.config.hidden_size
        if self.is_whisper:
            filters = transformers.WhisperFeatureExtractor(MELS).mel_filters
            self.register_buffer("mel_filters", torch.from_numpy(filters.T).float().contiguous())
        if pretrained:
            self._load(name, "model.encoder." if self.is_whisper else "wav2vec2.")

    def encode(self, samples: Tensor) -> Tensor:
        lengths = samples.isfinite().sum(1)
        if self.is_whisper:  # it was trained on sound padded with silence
            states = self._states(self.log_mel(samples.nan_to_num()))
            real = torch.arange(states.shape[1], device=states.device) * STEP < lengths[:, None]
            return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        # wav2vec 2.0 normalises over all that it is given, so padding would change its answer.
        clips = (row[:length] for row, length in zip(samples, lengths.tolist(), strict=True))
        return torch.cat([self._states((one - one.mean())[None] / (one.var() + 1e-7).sqrt()).mean(1) for one in clips])

    def log_mel(self, samples: Tensor) -> Tensor:
        """Whisper's own input, on the device."""
        window = torch.hann_window(FFT, device=samples.device)
        power = torch.stft(samples, FFT, HOP, window=window, return_complex=True)[..., :-1].abs().square()
        levels = (self.mel_filters @ power).clamp(min=1e-10).log10()
        return (levels.maximum(levels.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def _states(self, given: Tensor) -> Tensor:
        return torch.cat(self.model(given, output_hidden_states=True).hidden_states[-self.heard :], dim=2)

    def _load(self, name: str, prefix: str) -> None:
        try:
            file = hub.fetch(name, WEIGHTS)
        except Exception as error:  # the hub's client raises errors of several libraries
            raise InputError(
                f"The pretrained weights of {name} cannot be had ({str(error).strip().splitlines()[0]}). Check the "
                "connection to huggingface.co, stage them with `affectlab weights`, or use audiovisual/audio."
            ) from error
        with safe_open(file, "pt") as stored:
            names = stored.keys()
            state = {key.removeprefix(prefix): stored.get_tensor(key) for key in names if key.startswith(prefix)}
        if self.is_whisper:
            positions = self.model.config.max_source_positions
            state["embed_positions.weight"] = state["embed_positions.weight"][:positions]
        if missing := self.model.load_state_dict(state, strict=False).missing_keys:
            raise InputError(f"{file} has no weights for {missing[0]}. Delete it, so that it is downloaded again.")


def _whisper(name: str, seconds: int) -> Any:
    """For `seconds` of sound in place of 30, most of which would be padding."""
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    width, layers, heads = WHISPERS[name]
    sizes: dict[str, Any] = {"d_model": width, "encoder_layers": layers, "encoder_attention_heads": heads}
    sizes |= {"encoder_ffn_dim": 4 * width, "num_mel_bins": MELS, "max_source_positions": seconds * RATE // STEP}
    return WhisperEncoder(WhisperConfig(**sizes))


def _wav2vec() -> Any:
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    sizes: dict[str, Any] = {"num_hidden_layers": WAV2VEC_LAYERS, "mask_time_prob": 0.0}
    return Wav2Vec2Model(Wav2Vec2Config(**sizes))
