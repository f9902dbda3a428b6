/* Telling formats apart by their first bytes. */
#include "files/format.h"

#define SIGNATURE(text, format)                                                                    \
    {                                                                                              \
        (text), sizeof(text) - 1, &(format)                                                        \
    }

/* The first to fit counts. `?` stands for any byte, and `_` for white space or a comment's start.
 */
static const struct signature {
    const char *text;
    size_t size;
    const pxi_format *format;
} signatures[] = {
    SIGNATURE("\x89PNG", pxi_png),
    SIGNATURE("\xff\xd8\xff", pxi_jpeg),
    SIGNATURE("II*\0", pxi_tiff),
    SIGNATURE("II+\0", pxi_tiff),
    SIGNATURE("MM\0*", pxi_tiff),
    SIGNATURE("MM\0+", pxi_tiff),
    SIGNATURE("P1_", pxi_pnm),
    SIGNATURE("P2_", pxi_pnm),
    SIGNATURE("P3_", pxi_pnm),
    SIGNATURE("P4_", pxi_pnm),
    SIGNATURE("P5_", pxi_pnm),
    SIGNATURE("P6_", pxi_pnm),
    SIGNATURE("P7\n", pxi_pnm),
    SIGNATURE("PF_", pxi_pnm),
    SIGNATURE("Pf_", pxi_pnm),
    SIGNATURE("BM?????????????\0\0\0", pxi_bmp),
    SIGNATURE("GIF8?a", pxi_gif),
    SIGNATURE("RIFF????WEBP", pxi_webp),
    SIGNATURE("SIMPLE  =", pxi_fits),
    SIGNATURE("????ftypavi", pxi_avif),
    SIGNATURE("????ftyphe", pxi_heic),
    SIGNATURE("????ftypm?f1", pxi_heic),
    SIGNATURE("\0\0\0\x0cjP  ", pxi_jpeg_2000),
    SIGNATURE("\xff\x4f\xff\x51", pxi_jpeg_2000),
    SIGNATURE("\0\0\0\x0cJXL ", pxi_jpeg_xl),
    SIGNATURE("\xff\x0a", pxi_jpeg_xl),
    SIGNATURE("v/1\x01", pxi_openexr),
    SIGNATURE("????ftypisom", pxi_video),
    SIGNATURE("????ftypmp4", pxi_video),
    SIGNATURE("????ftypqt", pxi_video),
    SIGNATURE("RIFF????AVI ", pxi_video),
    SIGNATURE("\x1a\x45\xdf\xa3", pxi_video),
    SIGNATURE("YUV4MPEG2", pxi_video),
    SIGNATURE("\0\0\1\0?\0???\0?\0?\0", pxi_ico),
};

static bool fits(const struct signature *signature, pxi_cursor *cursor)
{
    for (size_t i = 0; i < signature->size; i++) {
        const int wanted = (uint8_t)signature->text[i], byte = pxi_take_byte(cursor);
        const bool is_space = byte > 0 && strchr(" \t\r\n#", byte);
        if (byte < 0 || !(wanted == '?' || (wanted == '_' ? is_space : byte == wanted)))
            return false;
    }
    return true;
}

const pxi_format *pxi_identify(pxi_cursor *cursor)
{
    const int64_t start = cursor->at;
    for (size_t i = 0; i < PXI_LENGTH(signatures); i++) {
        const bool is_found = fits(&signatures[i], cursor);
        cursor->at = start;
        if (is_found)
            return signatures[i].format;
    }
    return &pxi_other_format;
}

static pxh_status refuse_video(pxi_file *file)
{
    (void)file;
    return PXI_FAIL(PXH_ERROR_TYPE, "a video, not an image; pipe its frames in from "
                                    "'ffmpeg -i VIDEO -f image2pipe -c:v ppm -'");
}

const pxi_format pxi_video = {.name = "video", .open = refuse_video};
