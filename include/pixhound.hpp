/* pixhound for C++17: owners for the C library's objects, exceptions, and views of a cv::Mat.
 *
 * The comments in pixhound.h hold here too. For a call that is not wrapped, pass it get() and give
 * its result to check(). This header does not include OpenCV. */
#ifndef PIXHOUND_HPP
#define PIXHOUND_HPP

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "pixhound.h"

namespace pixhound
{

class Error : public std::runtime_error
{
  public:
    Error(pxh_status status, const char *message) : std::runtime_error(message), status_(status)
    {
    }
    pxh_status status() const noexcept
    {
        return status_;
    }

  private:
    pxh_status status_;
};

inline void check(pxh_status status)
{
    if (status != PXH_OK)
        throw Error(status, pxh_last_error());
}

/* Borrowed pixels. A pxh_image or a cv::Mat serves wherever a View is asked for. */
struct View : pxh_image {
    View(const pxh_image &image) noexcept : pxh_image(image)
    {
    }

    /* The stride is kept, so a region of interest works. Channels stay in OpenCV's order. */
    template <typename Mat, typename = decltype(Mat::dims + std::declval<Mat>().depth() +
                                                *std::declval<Mat>().data)>
    View(const Mat &mat)
        : pxh_image(
              pxh_image_view(mat.data, mat.cols, mat.rows, mat.channels(), type_of(mat.depth())))
    {
        if (mat.dims > 2)
            throw Error(PXH_ERROR_VALUE, "the cv::Mat has more than two dimensions");
        if (mat.rows > 1)
            row_stride = static_cast<int64_t>(mat.step[0]);
    }

  private:
    static pxh_type type_of(int depth)
    {
        constexpr pxh_type types[] = {PXH_UINT8, PXH_INT8,    PXH_UINT16, PXH_INT16,
                                      PXH_INT32, PXH_FLOAT32, PXH_FLOAT64}; /* CV_8U to CV_64F */
        if (depth < 0 || depth > 6)
            throw Error(PXH_ERROR_TYPE, "the cv::Mat's depth is none of CV_8U to CV_64F");
        return types[depth];
    }
};

using Hit = pxh_hit;

/* As pxh_template_options. */
struct TemplateOptions {
    pxh_method method = PXH_ZNCC;
    pxh_alpha alpha = PXH_ALPHA_AUTO;
    std::optional<View> mask;
    std::optional<pxh_range> angle, scale, stretch;
    pxh_polarity polarity = PXH_POLARITY_SAME;
    bool mirror = false;
    double angle_step = 0, contrast = 0;
};

/* As pxh_find_options. */
struct FindOptions {
    std::optional<double> threshold, tolerance, overlap, overhang;
    std::optional<pxh_rect> region;
    int64_t limit = 0;
    bool subpixel = false, exhaustive = false, compete = false;
    pxh_verify verify = PXH_VERIFY_AUTO;
};

namespace detail
{

template <typename T> const T *pointer(const std::optional<T> &value)
{
    return value ? &*value : nullptr;
}

/* The results of these two point into what they are given. */
inline pxh_template_options to_c(const TemplateOptions &given)
{
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = given.method;
    options.alpha = given.alpha;
    options.mask = pointer(given.mask);
    options.angle = pointer(given.angle);
    options.scale = pointer(given.scale);
    options.stretch = pointer(given.stretch);
    options.polarity = given.polarity;
    options.mirror = given.mirror;
    options.angle_step = given.angle_step;
    options.contrast = given.contrast;
    return options;
}

inline pxh_find_options to_c(const FindOptions &given)
{
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.threshold = pointer(given.threshold);
    options.tolerance = pointer(given.tolerance);
    options.overlap = given.overlap.value_or(options.overlap);
    options.overhang = pointer(given.overhang);
    options.region = pointer(given.region);
    options.limit = given.limit;
    options.subpixel = given.subpixel;
    options.exhaustive = given.exhaustive;
    options.compete = given.compete;
    options.verify = given.verify;
    return options;
}

struct HitLists {
    std::vector<pxh_hits> lists;

    explicit HitLists(size_t count) : lists(count)
    {
    }
    HitLists(const HitLists &) = delete;
    HitLists &operator=(const HitLists &) = delete;
    ~HitLists()
    {
        for (pxh_hits &list : lists)
            pxh_hits_free(&list);
    }

    std::vector<Hit> copy(size_t index) const
    {
        return std::vector<Hit>(lists[index].items, lists[index].items + lists[index].count);
    }
};

} // namespace detail

/* One thread uses a context at a time. It can be moved. */
class Context
{
  public:
    explicit Context(int device = PXH_DEVICE_CPU, int threads = 0)
    {
        pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
        options.device = device;
        options.threads = threads;
        pxh_context *context = nullptr;
        check(pxh_context_create(&options, &context));
        owned_.reset(context);
    }

    pxh_context *get() const noexcept
    {
        return owned_.get();
    }

  private:
    std::unique_ptr<pxh_context, void (*)(pxh_context *)> owned_{nullptr, pxh_context_destroy};
};

/* It keeps its own pixels, and may outlive the context. Copies share them, across threads too. */
class Template
{
  public:
    Template(Context &context, const View &pixels, const TemplateOptions &options = {})
    {
        const pxh_template_options in_c = detail::to_c(options);
        pxh_template *templ = nullptr;
        check(pxh_template_create(context.get(), &pixels, &in_c, &templ));
        owned_.reset(templ, pxh_template_destroy);
    }

    pxh_template_info info() const
    {
        return pxh_template_describe(get());
    }
    const pxh_template *get() const noexcept
    {
        return owned_.get();
    }

  private:
    std::shared_ptr<pxh_template> owned_;
};

/* Hits are in the view's own coordinates, best first. */
inline std::vector<Hit> find(Context &context, const View &image, const Template &templ,
                             const FindOptions &options = {})
{
    const pxh_find_options in_c = detail::to_c(options);
    detail::HitLists hits(1);
    check(pxh_find(context.get(), &image, templ.get(), &in_c, hits.lists.data()));
    return hits.copy(0);
}

inline std::optional<Hit> best(Context &context, const View &image, const Template &templ,
                               const FindOptions &options = {})
{
    const pxh_find_options in_c = detail::to_c(options);
    Hit hit{};
    bool found = false;
    check(pxh_best(context.get(), &image, templ.get(), &in_c, &hit, &found));
    return found ? std::optional<Hit>(hit) : std::nullopt;
}

/* A list of hits for each template. */
inline std::vector<std::vector<Hit>> find_many(Context &context, const View &image,
                                               const std::vector<Template> &templates,
                                               const FindOptions &options = {})
{
    const pxh_find_options in_c = detail::to_c(options);
    std::vector<const pxh_template *> pointers;
    for (const Template &templ : templates)
        pointers.push_back(templ.get());
    detail::HitLists hits(templates.size());
    check(pxh_find_many(context.get(), &image, pointers.data(), pointers.size(), &in_c,
                        hits.lists.data()));
    std::vector<std::vector<Hit>> all;
    for (size_t i = 0; i < templates.size(); i++)
        all.push_back(hits.copy(i));
    return all;
}

/* Fills `map`, which already has the size and type that pxh_score_map asks for. */
inline void score_map(Context &context, const View &image, const Template &templ, const View &map)
{
    check(pxh_score_map(context.get(), &image, templ.get(), &map));
}

} // namespace pixhound

#endif
