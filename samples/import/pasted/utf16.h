/* UTF-16, as PowerShell and Notepad save text. */
#pragma once

#include "base/input.h"

/* If the unread bytes are UTF-16, with a byte order mark or not, the input yields UTF-8 instead. */
void input_decode_utf16(struct input *input);
