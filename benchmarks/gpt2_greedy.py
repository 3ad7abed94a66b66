"""GPT-2, greedy, 64 new tokens: Workings beside transformers and CTranslate2, in float32."""

import transformers
from decoding_peers import in_ctranslate2, installed
from timing import interleaved, report

import workings

NAME, PROMPT, TOKENS = "openai-community/gpt2", "A very smart student who is dancing", 64


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    ours = workings.load(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")

    def with_transformers() -> str:
        prompt = tokenizer(PROMPT, return_tensors="pt")
        [ids] = theirs.generate(**prompt, max_new_tokens=TOKENS, do_sample=False)
        assert len(ids) == prompt.input_ids.shape[1] + TOKENS
        return tokenizer.decode(ids[-TOKENS:])

    contenders = {
        "Workings": lambda: ours.generate(PROMPT, max_tokens=TOKENS),
        "transformers": with_transformers,
    }
    if installed("ctranslate2", "ctranslate2"):
        generator = in_ctranslate2(NAME, "Generator")

        def with_ctranslate2() -> str:
            [result] = generator.generate_batch(
                [tokenizer.tokenize(PROMPT)], max_length=TOKENS, include_prompt_in_result=False
            )
            return tokenizer.decode(result.sequences_ids[0])

        contenders["CTranslate2"] = with_ctranslate2

    expected = with_transformers()
    for name, seconds in (times := interleaved(contenders, rounds=5)).items():
        text = "the same text" if contenders[name]() == expected else "A DIFFERENT TEXT"
        print(f"{name}: {TOKENS / seconds:.1f} tokens/s, {text}")
    report("Speed over transformers", times["transformers"] / times["Workings"], "at least 1.8")
    if "CTranslate2" in times:
        report("Speed over CTranslate2", times["CTranslate2"] / times["Workings"], "aim 1")


if __name__ == "__main__":
    main()
