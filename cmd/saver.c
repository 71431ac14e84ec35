#include "cmd/saver.h"

#include "cmd/messages.h"
#include "samples/pmp/append.h"
#include "samples/pmp/writer.h"
#include "samples/thread_text.h"

/* It has one of the two writers. */
struct saver {
	struct output out;
	struct pmp_writer *pmp;
	struct thread_text *text;
};

int saver_open(const char *path, struct profile *profile, struct saver **out, struct error *err)
{
	struct saver *saver = must_alloc(1, sizeof(*saver));
	bool is_pmp = slice_ends_with(slice_of(path), ".pmp");
	int rc = is_pmp ? pmp_open_for_append(&saver->out, path, &stderr_notices, err)
			: output_open(&saver->out, path, OUTPUT_APPEND, compression_of_name(path),
				      err);

	if (rc < 0) {
		free(saver);
		return rc;
	}
	if (is_pmp)
		saver->pmp = pmp_writer_create(profile, &saver->out);
	else
		saver->text = thread_text_create(profile, FRAMES_FULL, &saver->out);
	*out = saver;
	return 0;
}

struct sink *saver_sink(struct saver *saver)
{
	return saver->pmp ? pmp_writer_sink(saver->pmp) : thread_text_sink(saver->text);
}

static int close_pmp(struct saver *saver, struct error *err)
{
	pmp_writer_destroy(saver->pmp);
	return pmp_close_appended(&saver->out, err);
}

static int close_text(struct saver *saver, struct error *err)
{
	if (thread_text_dropped_events(saver->text))
		say("%s holds only the stacks; a name that ends in .pmp saves the events too",
		    saver->out.name);
	thread_text_destroy(saver->text);

	int rc = output_sync(&saver->out, err);

	if (rc == 0 && saver->out.written)
		return output_close(&saver->out, err);
	output_abandon(&saver->out);
	return rc;
}

int saver_close(struct saver *saver, struct error *err)
{
	int rc = saver->pmp ? close_pmp(saver, err) : close_text(saver, err);

	free(saver);
	return rc;
}
