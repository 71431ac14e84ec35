#include "cmd/saver.h"

#include "samples/thread_text.h"

struct saver {
	struct output out;
	struct thread_text *text;
};

int saver_open(const char *path, struct profile *profile, struct saver **out, struct error *err)
{
	if (slice_ends_with(slice_of(path), ".pmp"))
		return error_set(
			err, ENOTSUP,
			"cannot write %s: the ending .pmp is reserved; any other name saves text",
			path);

	struct saver *saver = must_alloc(1, sizeof(*saver));
	int rc = output_open(&saver->out, path, OUTPUT_APPEND, compression_of_name(path), err);

	if (rc < 0) {
		free(saver);
		return rc;
	}
	saver->text = thread_text_create(profile, FRAMES_FULL, &saver->out);
	*out = saver;
	return 0;
}

struct sink *saver_sink(struct saver *saver)
{
	return thread_text_sink(saver->text);
}

int saver_close(struct saver *saver, struct error *err)
{
	thread_text_destroy(saver->text);

	int rc = output_sync(&saver->out, err);

	if (rc == 0 && saver->out.written)
		rc = output_close(&saver->out, err);
	else
		output_abandon(&saver->out);
	free(saver);
	return rc;
}
