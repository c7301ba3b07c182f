<annotation><filename>8.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>23</xmin><ymin>16</ymin><xmax>38</xmax><ymax>34</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>14</xmin><ymin>8</ymin><xmax>26</xmax><ymax>17</ymax></bndbox></object>
</annotation>
