"""Compare candidate translations in pairs with subword BLEU and a locally trained model."""

import io
import os
import random
import sys
import tempfile
from pathlib import Path

import sentencepiece


def sentence(rng, words):
    return " ".join(rng.choices(words, k=450))


def install_model(folder, rng, words):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words),
        model_writer=model,
        vocab_size=1000,
        model_type="bpe",
        num_threads=1,
        minloglevel=2,
    )
    (folder / "models").mkdir()
    (folder / "models" / "sacrebleu_tokenizer_spm.model").write_bytes(model.getvalue())
    os.environ["SACREBLEU"] = str(folder)


def main(folder):
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubdgklmnprst", k=7)) for _ in range(2000)]
    install_model(folder, rng, words)
    import sacrebleu  # reads SACREBLEU when it is imported

    metric = sacrebleu.BLEU(tokenize="flores101", effective_order=True)
    candidates = [sentence(rng, words) for _ in range(40)]
    total = 0.0
    for _ in range(650):
        guess, reference = rng.sample(candidates, 2)
        if "--fixed" in sys.argv:
            total += metric.sentence_score(guess, [reference]).score
        else:
            total += sacrebleu.sentence_bleu(guess, [reference], tokenize="flores101").score
    print(total)


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
