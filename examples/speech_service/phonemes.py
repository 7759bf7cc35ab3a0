"""From text to phonemes, by eSpeak NG's C library."""

import ctypes
import re
import threading
import unicodedata
from collections.abc import Iterator

UTF8 = 1  # espeakCHARS_UTF8
IPA = 2  # espeakPHONEMES_IPA
LANGUAGE_SWITCH = re.compile(r"\([^)]*\)")
LAST_MARK = re.compile(rb"""([.!?,;:])[\s"')\]\x80-\xff]*$""")


class Phonemizer:
    """eSpeak NG's state is global, so a process has one of these. Any thread may call it."""

    def __init__(self, language: str) -> None:
        self._lock = threading.Lock()
        self._espeak = espeak = ctypes.CDLL("libespeak-ng.so.1")
        espeak.espeak_TextToPhonemes.restype = ctypes.c_char_p
        espeak.espeak_ng_InitializePath(None)
        status = espeak.espeak_ng_Initialize(None)
        if status := status or espeak.espeak_ng_SetVoiceByName(language.encode()):
            reason = ctypes.create_string_buffer(256)
            espeak.espeak_ng_GetStatusCodeMessage(status, reason, ctypes.c_size_t(len(reason)))
            raise ValueError(f"eSpeak NG cannot read {language!r}: {reason.value.decode()}")

    def sentences(self, text: str) -> list[str]:
        """Each character of a sentence is one phoneme, space or punctuation mark."""
        sentences = [""]
        with self._lock:
            for phonemes, mark in self._clauses(text):
                sentences[-1] += f" {phonemes}{mark}"
                if mark in (".", "!", "?"):
                    sentences.append("")
            # It can hold a last character back for the next text, which is another client's.
            list(self._clauses(""))
        return [unicodedata.normalize("NFD", one.strip()) for one in sentences if one]

    def _clauses(self, text: str) -> Iterator[tuple[str, str]]:
        """The voices were trained with punctuation, which eSpeak NG drops, so this finds it."""
        source = ctypes.create_string_buffer(text.encode())
        base = ctypes.addressof(source)
        rest = ctypes.c_void_p(base)
        while begin := rest.value:
            phonemes = self._espeak.espeak_TextToPhonemes(ctypes.byref(rest), UTF8, IPA)
            # It stops one character into the next clause, if there is one.
            end = rest.value - base - 1 if rest.value else None
            mark = LAST_MARK.search(source.value[begin - base : end])
            if phonemes := LANGUAGE_SWITCH.sub("", phonemes.decode(errors="ignore")):
                yield phonemes, mark[1].decode() if mark else ""
