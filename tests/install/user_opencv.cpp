// pixhound.hpp on OpenCV's matrices, as a user would call it.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include <opencv2/core.hpp>
#include <opencv2/core/cuda.hpp>
#include <pixhound.hpp>

#define EXPECT(condition)                                                                          \
    ((condition) ? void() : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

static_assert(std::is_convertible_v<cv::Mat3b, pixhound::View>);
static_assert(!std::is_convertible_v<cv::UMat, pixhound::View>, "its pixels may be elsewhere");
static_assert(!std::is_convertible_v<cv::cuda::GpuMat, pixhound::View>, "its pixels are elsewhere");

static cv::Mat noise(int rows, int columns, int type)
{
    cv::Mat mat(rows, columns, type);
    cv::randu(mat, 0, 200);
    return mat;
}

template <typename Call> static bool fails(pxh_status status, const char *words, Call call)
{
    try {
        call();
    } catch (const pixhound::Error &error) {
        return error.status() == status && std::strstr(error.what(), words);
    }
    return false;
}

static void regions_keep_their_stride(pixhound::Context &context, int type)
{
    const cv::Mat frame = noise(120, 161, type), region = frame(cv::Rect(31, 20, 100, 80));
    const pixhound::Template part(context, frame(cv::Rect(70, 50, 24, 16)));
    const std::vector<pixhound::Hit> hits = pixhound::find(context, region, part);
    EXPECT(hits.size() == 1 && hits[0].x == 39 && hits[0].y == 30 && hits[0].score == 1);

    cv::Mat sheet(100, 100, CV_32F, cv::Scalar(-2)), map = sheet(cv::Rect(5, 7, 77, 65));
    pixhound::score_map(context, region, part, map);
    EXPECT(map.at<float>(30, 39) == 1 && cv::countNonZero(sheet != -2) == 77 * 65);
}

static void options_reach_the_library(pixhound::Context &context)
{
    const cv::Mat frame = noise(90, 120, CV_8U);
    cv::Mat pixels = frame(cv::Rect(40, 30, 20, 20)).clone(), mask(20, 30, CV_8U, cv::Scalar(1));
    pixels.rowRange(0, 10) = 0;
    mask.rowRange(0, 10) = 0;
    pixhound::TemplateOptions masked;
    masked.method = PXH_SSD;
    masked.mask = mask.colRange(3, 23);
    const pixhound::Template part(context, pixels, masked);
    const std::optional<pixhound::Hit> hit = pixhound::best(context, frame, part);
    EXPECT(part.info().lower_is_better && hit && hit->x == 40 && hit->score == 0);

    pixhound::FindOptions options;
    options.threshold = 0;
    options.region = pxh_rect{50, 0, 70, 90};
    EXPECT(!pixhound::best(context, frame, part, options));
    options = {};
    options.limit = 3;
    EXPECT(pixhound::find(context, frame, part, options).size() == 3);
}

static void templates_outlive_their_context_and_pixels(pixhound::Context &context)
{
    const cv::Mat frame = noise(90, 120, CV_8UC3);
    std::vector<pixhound::Template> parts;
    for (const int x : {10, 60}) {
        pixhound::Context brief;
        parts.emplace_back(brief, frame(cv::Rect(x, 20, 24, 24)).clone());
    }
    const auto hits = pixhound::find_many(context, frame, parts);
    EXPECT(hits.size() == 2 && hits[0].at(0).x == 10 && hits[1].at(0).x == 60);
}

static void mistakes_throw(pixhound::Context &context)
{
    const pixhound::Template part(context, noise(8, 8, CV_8U));
    const auto search = [&](const cv::Mat &mat) {
        return [&, mat] { pixhound::find(context, mat, part); };
    };
    const int sides[] = {20, 20, 20};
    EXPECT(fails(PXH_ERROR_VALUE, "dimensions", search(cv::Mat(3, sides, CV_8U))));
    EXPECT(fails(PXH_ERROR_TYPE, "depth", search(cv::Mat(20, 20, CV_16F))));
    EXPECT(fails(PXH_ERROR_TYPE, "int32", search(cv::Mat(20, 20, CV_32S))));
    EXPECT(fails(PXH_ERROR_VALUE, "empty", search(cv::Mat()))); // as from a failed cv::imread
    EXPECT(fails(PXH_ERROR_DEVICE, "", [] { pixhound::Context missing(15); }));
}

int main()
{
    pixhound::Context first, context = std::move(first);
    for (const int type : {CV_8UC1, CV_8UC3, CV_16UC1, CV_16SC1, CV_32FC3, CV_64FC1})
        regions_keep_their_stride(context, type);
    options_reach_the_library(context);
    templates_outlive_their_context_and_pixels(context);
    mistakes_throw(context);
}
