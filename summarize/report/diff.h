/* Reports that compare two profiles by shares, so that they need not be of one length. */
#pragma once

#include "summarize/report/report.h"

report_creator diff_create_text, diff_create_svg;
