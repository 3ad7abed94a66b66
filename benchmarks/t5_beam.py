"""t5-small, beam 4, 64 sentences in batches of 16, beside transformers and CTranslate2.

Usage: python benchmarks/t5_beam.py [ENGLISH_FILE]

Every contender gets the sentences sorted by length, so none gains from less padding.
"""

import transformers
from decoding_peers import PREFIX, in_ctranslate2, installed, sentences
from timing import interleaved, report

import workings

NAME, SENTENCES, BATCH, BEAM, MAX_TOKENS = "google-t5/t5-small", 64, 16, 4, 96


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    ours = workings.load(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(NAME, dtype="float32")
    lines = [PREFIX + line for line in sentences(SENTENCES)]
    lines.sort(key=lambda line: -len(tokenizer.tokenize(line)))

    def with_workings(engine: str) -> list[str]:
        return ours.translate(
            lines, beam=BEAM, batch_size=BATCH, max_tokens=MAX_TOKENS, engine=engine
        )

    def with_transformers() -> list[str]:
        translations = []
        for start in range(0, len(lines), BATCH):
            batch = tokenizer(lines[start : start + BATCH], return_tensors="pt", padding=True)
            ids = theirs.generate(**batch, num_beams=BEAM, max_new_tokens=MAX_TOKENS)
            translations += tokenizer.batch_decode(ids, skip_special_tokens=True)
        return translations

    contenders = {
        "Workings": lambda: with_workings("auto"),
        "Workings without PyTorch": lambda: with_workings("numpy"),
        "transformers": with_transformers,
    }
    if installed("ctranslate2", "ctranslate2"):
        translator = in_ctranslate2(NAME, "Translator")

        def with_ctranslate2() -> list[str]:
            sources = [tokenizer.convert_ids_to_tokens(tokenizer.encode(line)) for line in lines]
            results = translator.translate_batch(
                sources, beam_size=BEAM, max_batch_size=BATCH, max_decoding_length=MAX_TOKENS
            )
            return [tokenizer.convert_tokens_to_string(each.hypotheses[0]) for each in results]

        contenders["CTranslate2"] = with_ctranslate2

    outputs: dict[str, list[str]] = {}
    times = interleaved(
        {name: lambda name=name: outputs.update({name: contenders[name]()}) for name in contenders},
        rounds=2,
    )
    expected = outputs["transformers"]
    tokens = sum(map(len, tokenizer(expected).input_ids))
    for name, seconds in times.items():
        same = sum(a.strip() == b.strip() for a, b in zip(outputs[name], expected, strict=True))
        print(f"{name}: {tokens / seconds:.0f} tokens/s, {same} of {SENTENCES} as transformers")
    report("Speed over transformers", times["transformers"] / times["Workings"], "at least 1.5")
    without = times["transformers"] / times["Workings without PyTorch"]
    report("Speed over transformers, without PyTorch", without, "none")
    if "CTranslate2" in times:
        report("Speed over CTranslate2", times["CTranslate2"] / times["Workings"], "aim 1")


if __name__ == "__main__":
    main()
